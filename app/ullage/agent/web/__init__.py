"""Downloads a web page and turns it into text, for the `web_fetch` tool."""
