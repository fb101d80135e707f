"""A run as a standalone Python script.

Every script defines `X`, `y`, `train` and `partition`, from which the model's section computes
`predicted`, on the scale of the link, and `coefficients`. `y`, `weights` and `sizes` are as in
`Design`. User text enters the script only through `repr`.
"""
