import re
from pathlib import Path

import grpc

import dfnode
from dfnode import _errors
from dfnode.v1 import error_pb2

# The client acts on these itself, and users never see them.
UNSEEN = {"ERROR_REASON_CALLER_ABSENT", "ERROR_REASON_CALLER_UNKNOWN", "ERROR_REASON_WITHDRAWN"}


def test_every_reason_has_an_exception_of_its_own_under_that_of_its_code():
    source = (Path(__file__).parents[2] / "api/dfnode/v1/error.proto").read_text()
    codes = {reason: code for code, reason in re.findall(r"// ([A-Z_]+): .*\n +(ERROR_REASON_\w+)", source)}
    for reason in set(error_pb2.ErrorReason.keys()) - UNSEEN - {"ERROR_REASON_UNSPECIFIED"}:
        code = grpc.StatusCode[codes[reason]].value[0]
        general = type(_errors.from_proto(error_pb2.Error(code=code)))
        special = type(_errors.from_proto(error_pb2.Error(code=code, reason=reason)))
        assert special is not general, reason
        assert issubclass(special, general), reason
        assert special.__name__ in dfnode.__all__
