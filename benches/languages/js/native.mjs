// The loops of main.js, for Node, batched by hand.

const isUpper = process.argv[2] === "upper";
let rest = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = (rest + chunk).split("\n");
  rest = lines.pop();
  const written = [];
  if (isUpper) {
    for (const line of lines) written.push(line.toUpperCase());
  } else {
    for (const line of lines) {
      const order = JSON.parse(line);
      if (order.n >= 500) written.push(JSON.stringify(order));
    }
  }
  if (written.length > 0) process.stdout.write(`${written.join("\n")}\n`);
}
