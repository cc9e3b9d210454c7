"""The command line. Modules here import the numeric stack only inside their commands, so that --help is instant."""
