"""The gateway, the console, the command line and the launcher."""
