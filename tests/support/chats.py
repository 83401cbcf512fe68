"""A chat app on OpenAI's own client."""

import openai


def client_of(api, **options):
    return openai.OpenAI(base_url=f"{api.url}/v1", api_key=api.key, **{"max_retries": 0, "timeout": 120} | options)


class Chat:
    """Keeps the history, and sends all of it each time. `ids` are those that came with the last reply."""

    def __init__(self, api, task, messages=(), **parameters):
        self.api, self.client, self.messages = api, client_of(api), list(messages)
        self.parameters = {"model": task} | parameters
        self.ids = None

    def say(self, content, **parameters):
        self.messages.append({"role": "user", "content": content})
        return self.ask(**parameters)

    def regenerate(self, **parameters):
        self.messages.pop()
        return self.ask(**parameters)

    def ask(self, **parameters):
        parameters = self.parameters | parameters
        answer = self.client.chat.completions.create(messages=self.messages, **parameters)
        if parameters.get("stream"):
            chunks = list(answer)
            assert [chunk.choices[0].finish_reason for chunk in chunks] == [None] * (len(chunks) - 1) + ["stop"]
            text, answer = "".join(chunk.choices[0].delta.content or "" for chunk in chunks), chunks[-1]
        else:
            text = answer.choices[0].message.content
        self.ids = answer.errandry
        self.messages.append({"role": "assistant", "content": text})
        return text

    @property
    def conversation_id(self):
        return self.ids["conversation_id"]

    def stored(self):
        messages = self.api.get(f"/v1/conversations/{self.conversation_id}/messages")["items"]
        return [(message["role"], message["text"]) for message in messages]
