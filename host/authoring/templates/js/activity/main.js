import { activity } from "sluicegate";

export default activity({ summary: "Upper-cases each line." }, ({ input, output }) => {
  for (const line of input) output.write(line.toUpperCase());
});
