"""The turns of conversations, in order, with a search that reads each among its neighbours."""
