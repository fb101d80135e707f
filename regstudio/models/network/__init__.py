"""The dense network. Only `program`, which the child process alone imports, needs TensorFlow."""
