version: v2
modules:
  - path: api
  - path: internal/proto
    # Disks and other nodes see only numbers and types, so fields may be renamed.
    breaking:
      use: [WIRE, MESSAGE_NO_DELETE, ENUM_NO_DELETE, SERVICE_NO_DELETE, RPC_NO_DELETE]
lint:
  use: [STANDARD, COMMENT_SERVICE, COMMENT_RPC, COMMENT_MESSAGE, COMMENT_ENUM]
breaking:
  use: [FILE]
