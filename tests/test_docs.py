"""The examples in the docs work."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import avec_compare as ac
from avec_compare.cli import main
from avec_compare.workflows import synthetic

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    page for directory in ("", "docs", "data_manifests") for page in (ROOT / directory).glob("*.md")
)


def read_code_blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def read_commands(page):
    lines = "".join(read_code_blocks(page, "sh")).splitlines()
    return [
        shlex.split(re.split(" [<>] ", line)[0])[1:]
        for line in lines
        if line.startswith("avec-compare ")
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page_links_resolve_and_commands_parse(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text(encoding="utf-8")):
        target, _, anchor = link.partition("#")
        path = page.parent / target if target else page
        assert path.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link
    for arguments in read_commands(page):
        main.get_command(None, arguments[0]).make_context("avec-compare", arguments[1:])


def test_api_page_matches_the_docstrings():
    expected = runpy.run_path(str(ROOT / "docs/make_api.py"))["render_page"]()
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == expected


@pytest.mark.slow
def test_study_page_runs_end_to_end(cli, refused, clips, small_whisper):
    """Synthetic voices stand in for both corpora, and a tiny encoder for the default one."""
    shutil.copytree(clips, "crema-d")
    shutil.copytree(small_whisper, "whisper-base")
    other = synthetic.write_clips(Path("other"), speaker_count=5, seed=1)
    Path("emodb/wav").mkdir(parents=True)
    for path in other.glob("*.wav"):
        take = int(path.stem[-2:])
        path.rename(f"emodb/wav/{path.stem[1:3]}a{take:02d}{'TWFN'[take % 4]}a.wav")
    exec(*read_code_blocks("docs/study.md", "python"), {})
    outputs = {
        " ".join(arguments): cli(*arguments).stdout for arguments in read_commands("docs/study.md")
    }
    table = outputs["runs --format latex"]
    assert [table.count(name) for name in ("Whisper", "eGeMAPS", "Fusion", "EmoDB &")] == [
        2,
        2,
        2,
        1,
    ]
    assert ac.score("runs/eGeMAPS", "emodb").value > 0.6
    assert set(ac.score("pooled").as_dict()["subsets"]) == {"crema-d", "EmoDB"}
    assert ac.score("forest", "crema-d").value > 0.6
    assert "train without --test" in refused("submit", "runs/Fusion")
    assert list(Path("plots").glob("*.pdf"))


@pytest.mark.slow
def test_python_page_examples_run(atypical, ces, clips):
    Path("clips").symlink_to(clips)
    for package in (atypical, ces):
        Path(package.root.name).symlink_to(package.root)
    exec("\n".join(read_code_blocks("docs/python.md", "python")), {})
    assert Path("report.html").exists()


@pytest.mark.parametrize(
    ("package", "model", "settings"),
    [("atypical", "compare-svm", {}), ("ces", "boaw-svr", {"dim": "arousal"})],
)
@pytest.mark.slow
def test_result_reprs_are_short(request, package, model, settings):
    corpus = request.getfixturevalue(package).corpus
    run = ac.train(corpus, model, **settings)
    score = ac.score(run)
    assert score.metric.format_score(score.value) in repr(score)
    results = corpus, ac.Bench.set_up(corpus), run, run.predictions, score, score.figures
    for result in (*results, ac.compare(run, run), ac.rank([run])):
        assert len(repr(result)) < 1500


@pytest.mark.slow
def test_example_recipe_writes_a_submission(cli, atypical):
    Path("mine.toml").write_text(*read_code_blocks("docs/recipes.md", "toml"))
    cli("run", "atypical", "--recipe", "mine.toml", "--data", atypical.root, "--out", "mine")
    assert ac.score("mine/submission", atypical.answers).value > 0.5


@pytest.fixture
def labelled_clips(atypical):
    """A directory of labelled clips by five speakers."""
    shutil.copytree(atypical.root / "wav", "clips/wav", ignore=shutil.ignore_patterns("test_*"))
    labels = atypical.corpus.labels.labels
    rows = [f"wav/{name},{label},{int(name[-8:-4]) % 5}\n" for name, label in labels.items()]
    Path("clips/labels.csv").write_text("".join(["file,label,speaker\n", *rows]))


@pytest.mark.slow
def test_own_corpus_page_commands_run(cli, labelled_clips):
    for arguments in read_commands("docs/own-corpus.md"):
        cli(*arguments)
    cli("submit", "runs/clips-compare-svm", "--out", "sent")
    assert ac.score("sent", "clips").value == ac.score("runs/clips-compare-svm", "clips").value
    assert "clips-compare-svm" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_templates_load_as_manifests(cli, labelled_clips, ces):
    Path("clips/mine.toml").write_text(cli("template", "clips").stdout)
    assert len(ac.load_corpus("clips/mine.toml").speakers) == 72

    shutil.copytree(ces.root / "audio", "audio", ignore=shutil.ignore_patterns("Test_*"))
    shutil.copytree(ces.root / "labels", "labels")
    for path in Path("labels").iterdir():
        path.write_text("name;time;arousal;valence;liking\n" + path.read_text())
    Path("mine.toml").write_text(cli("template", "contours").stdout)
    assert ac.load_corpus("mine.toml").labels.targets == ("arousal", "valence")
