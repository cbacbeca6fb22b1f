version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, forbidigo, funlen, gocritic, misspell, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    funlen: {lines: 80, statements: -1}
    forbidigo:
      forbid:
        - pattern: \.LeadershipTransfer(ToServer)?$
          msg: an interrupted transfer can wedge a later leader (hashicorp/raft#696)
        - pattern: \.VerifyLeader$
          msg: it passes on a deposed leader; use Proposer.Confirm
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
