"""From a graph of weighted nodes to small groups, the cluster tree and its selected clusters."""
