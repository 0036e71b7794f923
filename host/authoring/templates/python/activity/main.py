from sluicegate import Input, Output, activity


@activity(name="project-name")
def run(input: Input[str], output: Output[str]) -> None:
    """Upper-cases each line."""
    for line in input:
        output.write(line.upper())
