from sluicegate import Agent, Entry, UserError, agent, context


@agent(name="project-name")
class Logger(Agent):
    """Logs each change."""

    def consume(self, entry: Entry) -> None:
        if "title" not in entry.xml:
            raise UserError("no-title", "the entry has no title")
        context.log(f"changed {entry.id}")

    def consume_deleted(self, entry: Entry) -> None:
        context.log(f"deleted {entry.id}")
