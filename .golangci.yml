version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - wastedassign
  settings:
    errcheck:
      exclude-functions: # these change their receiver, and return it only for chaining
        - (*dimly/etl/fault.Error).WithLocation
        - (*dimly/etl/fault.Error).WithColumn
        - (*dimly/etl/fault.Error).WithHint
        - (*dimly/etl/fault.Error).WithSetting
        - (*dimly/etl/fault.Error).WithDetails
        - (*dimly/etl/fault.Error).WithCause
    forbidigo:
      forbid:
        - pattern: ^rapid\.(Make)?Check$
          msg: use seeded.CheckProperty, so that every run tries the same cases
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
