"""The application whose gradient is in python.bundle."""


def cubes(x):
    return (x**3).sum()
