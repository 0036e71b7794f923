import { activity } from "sluicegate";

const options = { summary: "Gives the mean level at each place.", inputs: { readings: /** @type {const} */ ("json") } };

export default activity(options, ({ readings, output }) => {
  const places = new Map();
  for (const { place, level } of readings) {
    const { count, sum } = places.get(place) ?? { count: 0, sum: 0 };
    places.set(place, { count: count + 1, sum: sum + level });
  }
  for (const [place, { count, sum }] of places) {
    output.write(`${place}: ${count} readings, mean ${(sum / count).toFixed(2)} m`);
  }
});
