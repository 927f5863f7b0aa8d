"""Error messages name options on the command line, and parameters in Python."""

import pickle

import pytest

import avec_compare as ac


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass --allow-overlap.", "Pass `allow_overlap=True`."),
        ("Use --map anger=angry, or --classes.", "Use `map={'anger': 'angry'}`, or `classes`."),
        ("Pass --column label=HEADER.", "Pass `columns={'label': 'HEADER'}`."),
        ("--column speaker= ignores it", "`columns={'speaker': ''}` ignores it"),
        ("Give --cv 5, or --groups FILE.", "Give `cv=5`, or `groups=FILE`."),
        ("--cv takes loso", "`cv` takes loso"),
        ("Pass --speaker-ids shared if", "Pass `speaker_ids='shared'` if"),
        ("a--b.wav and '--x' in d/--y stay", "a--b.wav and '--x' in d/--y stay"),
        ("Run `avec-compare cache --clear`.", "Run `avec-compare cache --clear`."),
    ],
)
def test_input_error_names_python_parameters(message, expected):
    error = pickle.loads(pickle.dumps(ac.InputError(message)))
    assert str(error) == expected
    assert error.command_line_message == message


def test_command_line_and_python_name_the_same_option_in_their_own_way(refused, clips):
    assert "--cv takes loso" in refused("train", "--data", clips, "--cv", "x")
    with pytest.raises(ac.InputError, match="`cv` takes loso"):
        ac.train(clips, cv="x")
