"""The tray's icon and menu, and notifications. `controller` loads before the agent,
so only `tray` and `notifier` may import `agent.api`.
"""
