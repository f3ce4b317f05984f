"""From a config file to checked designs."""
