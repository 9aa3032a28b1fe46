import json


def chat(space, *texts, **fields):
    """A line of the import format, in which the user and the assistant take turns."""
    roles = ("user", "assistant")
    messages = [{"role": roles[number % 2], "content": text} for number, text in enumerate(texts)]
    return {"space": space, **fields, "messages": messages}


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
