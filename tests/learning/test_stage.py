"""The distil stage's own faults, with its steps driven by hand."""

import pytest

from backbrief_worker.distil import conversation
from backbrief_worker.distil.stage import distil_spaces
from backbrief_worker.pipeline.failures import list_failures
from tests.pipeline.conftest import parts, services, space  # noqa: F401
from tests.pipeline.stepping import said


class Death(BaseException):
    """Ends a task as a killed process does: nothing is reported."""


@pytest.mark.parametrize(("fault", "cause"), [(Death, "kept dying"), (RuntimeError, "RuntimeError")])
def test_a_run_that_breaks_the_distiller_is_set_aside_alone(space, monkeypatch, fault, cause):  # noqa: F811
    read = conversation.rules.read_by_rules

    def breaking(run):
        if run.id == "poison":
            raise fault(run.messages[0].text)
        return read(run)

    monkeypatch.setattr(conversation.rules, "read_by_rules", breaking)
    texts = {"first": "I live in Rome", "poison": "A private matter", "last": "I'm vegan"}
    space.send(*(said(key, text, day=day, conversation="c") for day, (key, text) in enumerate(texts.items())))
    space.write()
    for _ in range(10):
        space.pending()
        try:
            distil_spaces(space.services, [space.id])
        except Death:
            space.redis("HSET", None, "distil_until", 1)
    space.drain()

    assert [fact.text for fact in space.current("fact")] == ["Lives in Rome", "Is vegan"]
    (failure,) = [failure for failure in list_failures(space.services.redis) if failure.space == space.id]
    assert (failure.runs, cause in failure.cause, "private" in failure.cause) == (("poison",), True, False)
    assert not [field for field in space.redis("HKEYS") if field.startswith(b"distil")]
