from decimal import Decimal

from errandry.llm.chat_templates.rendering import ChatTemplate


def test_a_chat_template_writes_every_digit():
    template = ChatTemplate(
        {"default": "{{ messages[0].data | tojson(separators=(',', ':')) }} {{ messages[0].data[1] }}"}
    )
    data = [89014103211118510720, Decimal("1.123456789012345678"), "é"]
    text = template.render([{"role": "user", "data": data}])
    assert text == '[89014103211118510720,1.123456789012345678,"é"] 1.123456789012345678'
