#!/bin/sh
# Runs `ecgen update` on a copy of the example, in a scratch repository.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d "${TMPDIR:-/tmp}/ecgen-demo.XXXXXX")"
git init --quiet
git config user.name "ecgen demo"
git config user.email demo@example.org
git config commit.gpgsign false
cp "$examples"/PyTorch-2.0.0-foss-2022b.eb .
git add . && git commit --quiet --message "Add a first draft"

# With an empty robot path the patch comes from a recipe, whether or not EasyBuild is installed.
ecgen update PyTorch-2.0.0-foss-2022b.eb --robot-paths ''
printf '\nThe branch is in %s\n' "$PWD"
