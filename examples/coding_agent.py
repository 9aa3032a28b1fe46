"""A coding team with handoffs that reuses what worked before.

With `backbrief dev` running and OPENAI_API_KEY set:

    python examples/coding_agent.py "Write a CSV parser in Python"
    backbrief wait
    python examples/coding_agent.py "Write a TSV parser in Python"
"""

import ast
import sys

from agents import Agent, ItemHelpers, MessageOutputItem, Runner, function_tool

from backbrief import Memory

# What this team learns is about code, not about a user, so it goes in the application's own space.
memory = Memory(space=None, project="coding")


@function_tool
def check_syntax(code: str) -> str:
    """Check that Python code parses. It is not run."""
    try:
        ast.parse(code)
    except SyntaxError as error:
        return f"SyntaxError: {error}"  # a result that starts like this is saved as a failed call
    return "The syntax is valid."


reviewer = Agent(name="reviewer", instructions="Review the code above for bugs, in a few sentences.")
coder = Agent(
    name="coder",
    instructions=memory.instructions(
        base="You are a senior Python developer. Check your code, show it, then hand it to the reviewer.",
        recall_limit=3,
    ),
    tools=[check_syntax],
    handoffs=[reviewer],
)
triage = Agent(
    name="triage",
    instructions="Hand new code to the coder, and existing code to the reviewer.",
    handoffs=[coder, reviewer],
)


def main(task: str) -> None:
    result = Runner.run_sync(triage, task, hooks=memory.hooks(default_score=7.0))
    for item in result.new_items:
        if isinstance(item, MessageOutputItem):
            print(f"{item.agent.name}:\n{ItemHelpers.text_message_output(item)}\n")


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or "Write a CSV parser in Python")
