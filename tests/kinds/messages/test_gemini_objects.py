from google.adk.events import Event
from google.genai.types import Content, Part


def test_geminis_content_and_adks_events(chat):
    given = [
        Content(parts=[Part(text="I keep bees"), Part.from_bytes(data=b"\xff\xd8", mime_type="image/jpeg")]),
        Content(role="model", parts=[Part.from_function_call(name="where", args={})]),
        Content(role="user", parts=[Part.from_function_response(name="where", response={"city": "Zürich"})]),
        Content(role="model", parts=[Part(text="Hmm", thought=True), Part(text="Nice", thought_signature=b"\xff")]),
    ]
    events = [Event(author="agent", content=content, timestamp=1709632800) for content in given]
    forms = {
        "objects": given,
        "dicts": [each.model_dump(mode="json", by_alias=True) for each in given],
        "events": events,
    }
    for session, items in forms.items():
        chat.add(items, session=session)
        said = [(message.role, message.text) for message in chat.history(session)]
        assert said == [
            ("user", "I keep bees"),
            ("assistant", ""),
            ("tool", '{"city": "Zürich"}'),
            ("assistant", "Nice"),
        ]
        assert len(chat.history(session, limit=2)) == 1
    assert [Content.model_validate(message.payload) for message in chat.history("objects")] == given
    assert {message.created_at.year for message in chat.history("events")} == {2024}
