"""The operations behind the commands: train, sweep, fuse, predict, score, submit and recipes."""
