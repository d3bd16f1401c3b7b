"""`python -m waybill` is the command `waybill`."""

import os
import sys

from . import program

os.execv(program(), ["waybill", *sys.argv[1:]])
