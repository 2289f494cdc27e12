"""What is stored of a ChatGPT sign-in."""

from pydantic import Field

from ullage.domain.frozen import Frozen


class ClientRegistration(Frozen):
    """How this installation is known to OpenAI. It is no secret, and it outlasts a sign-out."""

    host_id: str
    client_id: str | None = None
    needs_consent: bool = False
    """The user did not share the plan, and OpenAI offers that again only if it is told to."""


class SignInSession(Frozen):
    client_id: str
    email: str | None
    access_token: str = Field(repr=False)
    refresh_token: str = Field(repr=False)
    expires_at_s: float

    @property
    def secrets(self) -> set[str]:
        return {self.access_token, self.refresh_token}
