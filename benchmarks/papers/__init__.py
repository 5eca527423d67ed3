"""The experiments of the two papers behind covey: `cfplus` and `snn` are the commands."""
