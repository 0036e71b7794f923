import { activity } from "sluicegate";

const text = { content: "text", arity: "optional" };
const json = { content: "json", arity: "optional" };

export default activity(
  { inputs: { lines: text, orders: json }, outputs: { text, kept: json } },
  ({ lines, orders, text, kept }) => {
    for (const line of lines ?? []) text.write(line.toUpperCase());
    for (const order of orders ?? []) if (order.n >= 500) kept.write(order);
  },
);
