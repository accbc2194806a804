# Tests of the pool simulator.
