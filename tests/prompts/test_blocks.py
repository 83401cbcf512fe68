import pytest

from errandry.conversation.context import User
from errandry.errors import ErrandryError
from errandry.prompts.blocks import block_diagnostics
from errandry.prompts.example import EXAMPLE
from errandry.strategies.single.prompt import task_prompt
from errandry.strategies.variables import variables
from tests.support.contexts import RESERVE, context


def system(blocks, **fields):
    return task_prompt(context({"prompt_blocks": blocks}, **fields), 8000)[0].content


def test_a_block_is_replaced_extended_or_removed():
    blocks = {"persona": "You cook for {{ user.name | upper }}.", "rules": "{{ super() }}- Be brief.", "clock": ""}
    text = system(blocks, user=User(name="{{ 7*7 }} Zoé"))
    assert text.startswith("You cook for {{ 7*7 }} ZOÉ.\n")
    assert "# Rules" in text and "\n- Be brief.\n" in text
    assert "Maître" not in text and "2030" not in text


def test_conditions_loops_and_filters_work():
    source = (
        "{% for fact in task.facts if language in ['fr', 'es'] %}{{ loop.index }}={{ fact.tag[:3] }} {% endfor %}"
        "{{ tools | join(', ', attribute='name') }} {{ user.name | default('nobody', true) }} "
        "{{ tools[0].parameters.properties.area | tojson }}"
    )
    expected = '1=res 2=day reserve nobody {"enum": ["inside", "terrasse d\'été"]}'
    assert expected in system({"facts": source}, language="fr", tools=[RESERVE])


@pytest.mark.parametrize(
    ("name", "source", "words"),
    [
        ("rule", "", "Did you mean 'rules'?"),
        ("rules", "a\n{% if %}", "line 2"),
        ("rules", "{% if editing %}{{ usr.name }}{% endif %}", "Did you mean 'user'?"),
        ("rules", "{{ task.items }}", "no field 'items'"),
        ("rules", "{{ task.nam | tojson }}", "no field 'nam'"),
        ("rules", "{{ persona.__class__ }}", "unsafe"),
        ("rules", "{{ task['__class__'] }}", "no field"),
        ("rules", "{{ editing | length }}", "has no len"),
        ("rules", "{{ 9 ** 9 ** 9 }}", "not allowed"),
        ("rules", "{{ 'a' * 99999999999 }}", "not allowed"),
        ("rules", "{{ persona.ljust(99999999999) }}", "not allowed"),
        ("rules", "{{ persona | center(99999999999) }}", "not available"),
        ("rules", "{{ 'a' | tojson(indent='  ') }}", "not supported"),
        ("rules", "{% for i in range(9) %}{% endfor %}", "not allowed"),
        ("rules", "{{ persona | trim(persona) }}", "positional argument"),
        ("rules", "{% set a = persona %}", "not allowed"),
        ("rules", "{% macro m() %}{% endmacro %}", "not allowed"),
        ("rules", "{% include 'blocks.py' %}", "not allowed"),
        ("rules", "{% endblock %}{% block clock %}", "endblock"),
        ("rules", "{{ self }}", "cannot call itself"),
        ("rules", "{{ super(*persona) }}", "positional argument"),
        pytest.param("rules", "{% for c in persona %}" * 12 + "{% endfor %}" * 12, "takes more than", id="loops"),
        pytest.param("rules", "{{ persona" + "|tojson" * 60 + " }}", "more than", id="doubling"),
        pytest.param("rules", "{{ persona" + "|join(persona)" * 30 + " }}", "more than", id="joins"),
        pytest.param("rules", "{{ 'ab'" + "|join('abcdefgh')" * 30 + " }}", "more than", id="constant joins"),
        pytest.param("rules", "{% for c in persona %}" * 3 + "x" * 9000 + "{% endfor %}" * 3, "writes more", id="size"),
        pytest.param("rules", "{{ " + "(" * 3000 + "1" + ")" * 3000 + " }}", "nested too deeply", id="brackets"),
        pytest.param("rules", "{% for c in 'a' %}" * 30 + "{% endfor %}" * 30, "nested too deeply", id="nesting"),
        pytest.param("rules", "x" * 20_001, "longer than", id="length"),
        pytest.param("rules", "{{ persona }}" * 1001, "expressions", id="expressions"),
    ],
)
def test_an_invalid_block_is_refused_with_the_reason(name, source, words):
    [diagnostic] = block_diagnostics({name: source})
    assert words in diagnostic and name in diagnostic


def test_a_block_that_fails_only_on_real_values_fails_the_turn_clearly():
    with pytest.raises(ErrandryError, match="prompt_blocks") as raised:
        system({"tools": "{{ tools[0].name }}"}, tools=[])
    assert raised.value.code == "invalid_prompt"


def test_the_example_has_the_shape_of_real_variables():
    def shape(value):
        if isinstance(value, dict):
            return {key: shape(item) for key, item in value.items() if key != "parameters"}
        return [shape(value[0])] if isinstance(value, list) else type(value)

    assert shape(variables(context(tools=[RESERVE]), {"note": "Quiet"})) == shape(EXAMPLE)
