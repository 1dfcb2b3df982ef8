import pytest

from gpumatrix._base import UserError
from gpumatrix._base.config import load_config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("group_by = 'files'", "group_by: unknown value 'files'"),
        ("[rules]\nmatch = 'a'", r"rules: must be tables, each under a \[\[rules\]\] line"),
        ("[[rules]]\nfeature = 'a'", "rule 1: chooses no tests"),
        ("[[rules]]\nmatch = 'a'", "rule 1: says nothing of its tests"),
        ("[[rules]]\nmatches = 'a'", "rule 1: unknown key 'matches'"),
        ("[[rules]]\nmatch = 'a'\nhardware = { memroy = '1GiB' }", "hardware: unknown key 'memroy'"),
        ("[[rules]]\nmatch = 'a'\nhardware = { cc = 'new' }", "rule 1.hardware: .*new"),
        ("[[rules]]\nmatch = 'a'\nhardware = 'pascal'", "rule 1.hardware: must be a table"),
    ],
)
def test_a_bad_rule_is_named(project, text, message):
    project.configure(text)
    with pytest.raises(UserError, match=message):
        load_config()
