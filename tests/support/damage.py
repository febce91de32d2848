"""Ways to spoil a transcript's records."""

from hypothesis import strategies as st

SECRET = "sk-ant-Zq81LmXv0Tt5RrEe77Ww"
ODD = st.sampled_from(
    [
        None,
        True,
        -1,
        1e300,
        1 << 70,
        "",
        "x",
        "\x00\x1b[2J",
        [],
        [1, [None]],
        {},
        {"type": {}},
        "deep",
        "gone",
    ]
)


def places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in list(items):
        yield value, key
        yield from places(item)


def plant(value, keep):
    if isinstance(value, dict):
        planted = {key: item if key in keep else plant(item, keep) for key, item in value.items()}
        return planted | {SECRET: SECRET}
    if isinstance(value, list):
        return [plant(item, keep) for item in value]
    return f"{value} {SECRET} " if isinstance(value, str) else value


def deepened(data, depth):
    """With lists of that depth wherever `ODD` has put "deep"."""
    return data.replace(b'"deep"', b"[" * depth + b"]" * depth)
