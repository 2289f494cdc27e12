"""The Spend page, the Turn usage page and the budget form. They may import `agent.api`."""
