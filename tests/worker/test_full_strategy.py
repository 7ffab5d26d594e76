"""What a run of the stages records. The stages' own tests say what they find."""

from ipo_tui.run import records as e
from ipo_tui.settings import STAGES
from tests.llm.loopback import text_of


def test_the_stages_run_in_turn_and_novel_sentences_reach_the_result_alone(serve, service, tmp_path):
    (tmp_path / "classes.csv").write_text(
        "label,name,description\nblue,blue,like the sea\nred,red,like a ruby\n"
    )
    run = serve(strategy="full", steps=1, classes=str(tmp_path / "classes.csv"))
    run.go(auto=True)
    events = [record.event for record in run.link.folder.records()]
    ends = [
        getattr(each, "stage", "feedback") for each in events if isinstance(each, e.StageEnded | e.StepEnded)
    ]
    assert (tuple(ends), run.state.run.status, run.state.run.result) == (
        ("descriptions", "sentences", *STAGES),
        "finished",
        run.state.best.id,
    )
    assert "like a ruby" in [each.text for each in run.state.result.sentences_of("red")]

    run.go()  # one more step, after the novel classes were described
    meta_prompts = [step.asked.text for step in run.state.steps]
    assert (len(meta_prompts), text_of(service.requests[-1])) == (2, meta_prompts[-1])
    assert all("like the sea" in text and "ruby" not in text for text in meta_prompts)
    proposed = [each.prompt_set for each in run.state.candidates.values()]
    labels = {sentence.label for each in proposed for sentence in each.sentences}
    assert labels and labels <= {"blue", "green"}


def test_a_stage_on_a_plain_run_waits_for_a_verdict(serve):
    run = serve()
    run.go(stages=("seeds",))
    made = [each.id for each in run.state.candidates.values() if each.origin == "seeds"]
    assert set(run.status(*made)) == {"pending"}
    assert (run.state.steps_done, run.memory) == (0, [run.state.seed.id])


def test_a_stored_queue_may_name_a_stage_that_is_gone(serve):
    run = serve()
    run.go(stages=("edits", "seeds"))
    assert (run.state.run.status, list(run.state.stages)) == ("paused", ["edits", "seeds"])
