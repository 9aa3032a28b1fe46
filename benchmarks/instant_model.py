"""An agent whose model takes no time, so that a run costs only the SDK and the memory."""

from agents import Agent, Model, ModelResponse, RunConfig, Usage
from agents.testing import assistant_message

# Without one the Runner makes and closes a provider for each run, which `memory.run` does more cheaply.
CONFIG = RunConfig(tracing_disabled=True)


class InstantModel(Model):
    """Unlike the SDK's ScriptedModel it copies nothing, which would bill a long briefing to the memory."""

    def __init__(self, answer):
        self.answer = answer

    async def get_response(self, *_, **__):
        return ModelResponse(output=[assistant_message(self.answer)], usage=Usage(), response_id=None)

    def stream_response(self, *_, **__):
        raise NotImplementedError("the benchmarks do not stream")


def instant_agent(answer):
    return Agent(name="assistant", instructions="You are helpful.", model=InstantModel(answer))
