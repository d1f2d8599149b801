#!/bin/sh
# Runs `ecgen triage` and `ecgen update` on copies of the examples, in a scratch repository.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d "${TMPDIR:-/tmp}/ecgen-demo.XXXXXX")"
git init --quiet
git config user.name "ecgen demo"
git config user.email demo@example.org
git config commit.gpgsign false
cp "$examples"/PyTorch-2.0.0-foss-2022b.eb .
git add . && git commit --quiet --message "Add a first draft"
cp "$examples"/failed-build.log .

run() {
  printf '$ ecgen %s\n' "$*"
  # With an empty robot path the output is the same whether or not EasyBuild is installed.
  ecgen "$@" --robot-paths ''
  echo
}
run triage failed-build.log
run update PyTorch-2.0.0-foss-2022b.eb
printf 'The branch is in %s\n' "$PWD"
