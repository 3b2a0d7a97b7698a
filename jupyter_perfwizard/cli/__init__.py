"""The perfwizard command: parse, call, print."""
