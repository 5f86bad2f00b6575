"""Dataset, the stages that its methods add, and the iterators at the end."""
