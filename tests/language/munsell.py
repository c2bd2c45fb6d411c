"""Computes repro/language/colour/chips.csv: python -m tests.language.munsell"""

import warnings

import numpy as np

from repro.language.colour import chips

VALUES = 9.5, 9, 8, 7, 6, 5, 4, 3, 2, 1.5
FAMILIES = "R", "YR", "Y", "GY", "G", "BG", "B", "PB", "P", "RP"
HALF_CHROMAS = [
    "1111111123333211111111111111111111111111",
    "3333334787666554433332222222332222333333",
    "4455577766666655544444333334443333445544",
    "6667866655555566555544444445554444555566",
    "7778765544444456655554444445665555566677",
    "7777544333333344555544433445566555566667",
    "5565433322222233445433333334556555555555",
    "4443222111111122233322222233345444334444",
]
MAGNESIUM_OXIDE = 0.975  # the white of Munsell's luminances, against a perfect diffuser


def computed(row, column):
    """CIELAB under illuminant C, and sRGB."""
    with warnings.catch_warnings(action="ignore"):
        import colour

        white = colour.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"]["C"]
        name = f"N{VALUES[row]}"
        if column:
            family, step = divmod(column - 1, 4)
            chroma = 2 * int(HALF_CHROMAS[row - 1][column - 1])
            name = f"{2.5 * (step + 1)}{FAMILIES[family]} {VALUES[row]}/{chroma}"
        xyz = colour.xyY_to_XYZ(colour.munsell_colour_to_xyY(name) / [1, 1, MAGNESIUM_OXIDE])
        return np.append(colour.XYZ_to_Lab(xyz, white), colour.XYZ_to_sRGB(xyz, white).clip(0, 1))


if __name__ == "__main__":
    print("chip,L,a,b,red,green,blue")
    for chip, place in zip(chips.NAMES, chips.PLACES, strict=True):
        print(chip, *(f"{x:.3f}" for x in computed(*place)), sep=",")
