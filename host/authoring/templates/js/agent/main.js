import { agent, context, UserError } from "sluicegate";

export default agent({ summary: "Logs each change." }, () => ({
  consume(entry) {
    if (!entry.xml.includes("title")) throw new UserError("no-title", "the entry has no title");
    context.log(`changed ${entry.id}`);
  },

  consumeDeleted(entry) {
    context.log(`deleted ${entry.id}`);
  },
}));
