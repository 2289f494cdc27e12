"""The conversation as the user reads it. It loads after the agent, and may import `agent.api`.

`pager` reads the entries in view, `timeline` turns them into items, `outline` groups and folds each
turn's items, an item is a list of rows, and `scroller` makes a widget only for each row on screen.
To show a new kind of event, write a `TranscriptItem` and add a case to `TimelineBuilder._items`.
"""
