version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, rowserrcheck, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
  settings:
    errcheck:
      exclude-functions:
        - (*gorm.io/gorm.Statement).WriteString # to a strings.Builder, which cannot fail
    # What each package may import, as docs/architecture.md draws it. Calls go downwards only.
    depguard:
      rules:
        root:
          list-mode: strict
          files: ["${config-path}/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - gorm.io/driver/mysql
            - github.com/go-sql-driver/mysql
            - github.com/seqplugin/seqplugin/internal
        gormfill:
          list-mode: strict
          files: ["**/internal/gormfill/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/upsert
            - github.com/seqplugin/seqplugin/internal/numbering
            - github.com/seqplugin/seqplugin/internal/survey
            - github.com/seqplugin/seqplugin/internal/secret
            - github.com/seqplugin/seqplugin/internal/appdb
            - github.com/seqplugin/seqplugin/internal/model
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/runner
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/bounded
            - github.com/seqplugin/seqplugin/internal/fault
        upsert:
          list-mode: strict
          files: ["**/internal/upsert/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/numbering
            - github.com/seqplugin/seqplugin/internal/appdb
            - github.com/seqplugin/seqplugin/internal/model
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/runner
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/fault
        numbering:
          list-mode: strict
          files: ["**/internal/numbering/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/survey
            - github.com/seqplugin/seqplugin/internal/secret
            - github.com/seqplugin/seqplugin/internal/appdb
            - github.com/seqplugin/seqplugin/internal/model
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/alloc
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/runner
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/fault
        survey:
          list-mode: strict
          files: ["**/internal/survey/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/secret
            - github.com/seqplugin/seqplugin/internal/appdb
            - github.com/seqplugin/seqplugin/internal/model
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/claim
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/tag
            - github.com/seqplugin/seqplugin/internal/format
            - github.com/seqplugin/seqplugin/internal/numberset
            - github.com/seqplugin/seqplugin/internal/fault
        secret:
          list-mode: strict
          files: ["**/internal/secret/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/appdb
            - github.com/seqplugin/seqplugin/internal/model
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/fault
        appdb:
          list-mode: strict
          files: ["**/internal/appdb/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/model
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/alloc
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/runner
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/ff1
            - github.com/seqplugin/seqplugin/internal/bounded
            - github.com/seqplugin/seqplugin/internal/fault
        model:
          list-mode: strict
          files: ["**/internal/model/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/alloc
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/tag
            - github.com/seqplugin/seqplugin/internal/format
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/sqltype
            - github.com/seqplugin/seqplugin/internal/ff1
            - github.com/seqplugin/seqplugin/internal/fault
        record:
          list-mode: strict
          files: ["**/internal/record/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
        alloc:
          list-mode: strict
          files: ["**/internal/alloc/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/claim
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/format
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/fault
        store:
          list-mode: strict
          files: ["**/internal/store/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/runner
            - github.com/seqplugin/seqplugin/internal/claim
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/bounded
            - github.com/seqplugin/seqplugin/internal/fault
        runner:
          list-mode: strict
          files: ["**/internal/runner/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/fault
        claim:
          list-mode: strict
          files: ["**/internal/claim/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/fault
        seqrow:
          list-mode: strict
          files: ["**/internal/seqrow/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/fault
        dialect:
          list-mode: strict
          files: ["**/internal/dialect/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/go-sql-driver/mysql
            - github.com/seqplugin/seqplugin/internal/sqltype
            - github.com/seqplugin/seqplugin/internal/fault
        tag:
          list-mode: strict
          files: ["**/internal/tag/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/format
            - github.com/seqplugin/seqplugin/internal/bounded
            - github.com/seqplugin/seqplugin/internal/fault
        format:
          list-mode: strict
          files: ["**/internal/format/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/ff1
            - github.com/seqplugin/seqplugin/internal/fault
        leaves:
          list-mode: strict
          files: ["**/internal/{counter,sqltype,numberset,ff1,bounded,fault}/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/fault
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
