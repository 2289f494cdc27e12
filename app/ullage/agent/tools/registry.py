"""The tools that one conversation has: Ullage's own, and those of its skills and MCP servers."""

from collections.abc import Callable
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from ullage.agent.compaction.memory import Memory
from ullage.agent.config_store import ConfigStore
from ullage.agent.metered_model import MeteredModel
from ullage.agent.project import Project
from ullage.agent.rules.instruction_files import FoundFile, InstructionFiles, find_instruction_files
from ullage.agent.rules.rules import Rules
from ullage.agent.skills.active_skills import Skills
from ullage.agent.skills.loader import listing
from ullage.agent.state import ConversationState
from ullage.agent.tools.aliases import tool_named
from ullage.agent.tools.base import Tool
from ullage.agent.tools.basic_tools import BASIC_SCHEMAS
from ullage.agent.tools.builtin.ask_user import AskUserTool
from ullage.agent.tools.builtin.catalog import BUILTIN_TOOLS
from ullage.agent.tools.builtin.plan import PlanTool
from ullage.agent.tools.builtin.remember import RememberTool
from ullage.agent.tools.builtin.skill import SkillTool
from ullage.agent.tools.builtin.sub_agent import Delegate, SubAgentTool
from ullage.agent.tools.builtin.web_fetch import WebFetchTool
from ullage.context.state import Context
from ullage.context.window_budget import WindowBudget
from ullage.domain.events import Notice
from ullage.domain.messages import ToolSchema, UserMessage
from ullage.domain.sub_agents import NamedAgent
from ullage.providers.interface import ErrorCode, ProviderError

if TYPE_CHECKING:
    from ullage.agent.mcp.toolset import McpToolset
    from ullage.agent.slash.prompts import PromptCommand

# A sub-agent has no sub-agents of its own, shows no plan, and does not speak to the user.
_NOT_FOR_SUB_AGENTS = (PlanTool, SubAgentTool, AskUserTool, RememberTool)


class ToolRegistry:
    def __init__(
        self,
        state: ConversationState,
        project: Project,
        config_store: ConfigStore,
        delegate: Delegate,
        memory: Memory,
        is_command: Callable[[str], bool],
    ) -> None:
        self.agent: NamedAgent | None = None
        """For a sub-agent, the kind that it is, which may have only some of the tools."""
        self.may_have_hooks = False
        """Whether a file mentioned hooks when the latest turn began."""
        self._is_command = is_command
        self.rules = Rules(state, project)
        self._state, self._project, self._config_store = state, project, config_store
        self._skills = Skills(state, project)
        self._mcp: McpToolset | None = None
        withheld = _NOT_FOR_SUB_AGENTS if state.log.parent else ()
        needs: dict[type, tuple[Any, ...]] = {
            SubAgentTool: (delegate, lambda: config_store.config.context.sub_agent_model),
            WebFetchTool: (config_store.catalog.secrets,),
            RememberTool: (memory,),
            SkillTool: (self._skills.load,),
        }
        self._builtin = {
            name: tool(*needs.get(tool, ()))
            for name, tool in BUILTIN_TOOLS.items()
            if tool not in withheld
        }

    async def prepare(self, metered: MeteredModel) -> list[Notice]:
        """Read the rules, skills, agents and MCP servers' tools, as a turn begins."""
        found = await find_instruction_files(self._project)
        self.may_have_hooks = found.may_have_hooks
        notices = await self.rules.begin_turn(found.rules)
        notices += await self._skills.prepare(metered, found.skills)
        notices += self._take_agents(found.agents, metered)
        if found.commands and not self._state.log.parent:
            notices += (await self._read_commands(found))[1]
        if found.has_mcp_file or self._config_store.mcp.is_used:
            notices += await self._take_servers()
        return notices

    async def command_files(self) -> "list[PromptCommand]":
        """The slash commands that files define, as those files are now."""
        found = await find_instruction_files(self._project)
        return (await self._read_commands(found))[0] if found.commands else []

    async def add_notes(self, metered: MeteredModel) -> None:
        """Add the skills just named and the folder rules just met, before each request."""
        for command in _commands(self._state.context):
            await self._skills.answer(command, metered)
        await self._skills.release_surplus(metered.room)
        await self.rules.join(metered.room)

    def skills_listed(self, room: WindowBudget) -> str:
        return self._skills.listed(room)

    def is_basic(self, room: WindowBudget) -> bool:
        """A small model gets only the basic tools, until it needs others to get cut text back."""
        return room.is_small and not self._state.context.has_withheld_text

    def offer(self, metered: MeteredModel) -> tuple[ToolSchema, ...]:
        """Return the schemas to send. Any change of them, or of their order, breaks the cache."""
        room, context = metered.room, self._state.context
        if self._state.log.parent and context.inherited_seq:
            return context.instructions.tools  # These begin the prefix shared with its parent.
        schemas = [
            tool.schema
            for tool in self._builtin.values()
            if room.window_tokens >= tool.min_window_tokens
            and self._allows(tool.name)
            and (self._skills.has_any or not isinstance(tool, SkillTool))
            and (metered.settings.memory or not isinstance(tool, RememberTool))
        ]
        if self.is_basic(room):
            names = {schema.name for schema in schemas}
            basic = [schema for schema in BASIC_SCHEMAS if tool_named(schema.name) in names]
            schemas = basic + [schema for schema in schemas if schema.name == SkillTool.name]
        mcp_tools = self._mcp.tools(metered) if self._mcp else ()
        return (*schemas, *(tool.schema for tool in mcp_tools))

    def find(self, name: str) -> Tool[Any] | None:
        if name in self._builtin:
            return self._builtin[name] if self._allows(name) else None
        return self._mcp.find(name) if self._mcp else None

    def withdraw(self, metered: MeteredModel, error: ProviderError) -> Notice | None:
        """Stop offering what the provider refused. None if that was nothing of an MCP server's."""
        if not self._mcp or error.code is not ErrorCode.INVALID_REQUEST:
            return None
        return self._mcp.withdraw(metered, error, self._state.context.instructions.tools)

    def _allows(self, tool: str) -> bool:
        return self.agent is None or self.agent.allows(tool)

    async def _read_commands(
        self, found: InstructionFiles
    ) -> "tuple[list[PromptCommand], list[Notice]]":
        from ullage.agent.slash.command_files import read_commands

        return await read_commands(found, self._is_command)

    def _take_agents(self, found: list[FoundFile], metered: MeteredModel) -> list[Notice]:
        if not isinstance(tool := self._builtin.get(SubAgentTool.name), SubAgentTool):
            return []
        tool.agents, notices = {}, list[Notice]()
        if found:
            from ullage.agent.named_agents import read_agents

            store = self._config_store
            models, configured = store.catalog.specs(), store.config.model
            tool.agents, notices = read_agents(found, models, configured, metered.model.id)
        tool.listing = listing([*tool.agents.values()], metered.room.skills_chars)
        return notices

    async def _take_servers(self) -> list[Notice]:
        if not (servers := await self._project.mcp_servers()):
            return []
        from ullage.agent.mcp.toolset import McpToolset

        self._mcp = self._mcp or McpToolset(servers, self._allows)
        return await self._mcp.renew()


def _commands(context: Context) -> list[str]:
    """List the latest turn's slash messages. A compaction can leave older ones just before them."""
    blocks = [*takewhile(lambda b: isinstance(b.message, UserMessage), reversed(context.blocks))]
    messages = (block.message for block in reversed(blocks) if block.turn == blocks[0].turn)
    commands = [m for m in messages if isinstance(m, UserMessage) and m.text.lstrip()[:1] == "/"]
    if not commands:
        return []
    from ullage.agent.slash.prompts import has_prompt

    return [message.text for message in commands if not has_prompt(message)]
