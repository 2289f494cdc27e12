"""What a front end shows of a hook."""

from ullage_daemon.protocol.records import record

FAILED = "Failed"


@record
class HookStatus:
    key: str
    trigger: str
    """Its event, and its matcher if it has one."""
    command: str
    source: str
    """The file that declares it."""
    from_project: bool
    is_on: bool
    awaits_trust: bool
    is_unsandboxed: bool
    """The user has let it run outside the sandbox."""
    is_blocked: bool
    """It runs in the sandbox, which withheld something from its last run."""
    last_result: str

    @property
    def has_failed(self) -> bool:
        return self.summary.startswith(FAILED)

    @property
    def summary(self) -> str:
        if not self.is_on:
            return "Off"
        if self.awaits_trust:
            return "Not trusted"
        return self.last_result or "Has not run yet"


@record
class HookListing:
    """The hooks of the user and of one project."""

    statuses: tuple[HookStatus, ...] = ()
    problems: tuple[str, ...] = ()
    has_trust: bool = False
    """Whether any hook of the project was trusted, even if it has changed since."""
