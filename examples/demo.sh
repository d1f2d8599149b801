#!/bin/sh
# Takes a real failure of PyTorch 2.6.0 from its log to a branch with the cure, in a scratch repository.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d "${TMPDIR:-/tmp}/ecgen-demo.XXXXXX")"
git init --quiet
git symbolic-ref HEAD refs/heads/develop
git config user.name "ecgen demo"
git config user.email demo@example.org
git config commit.gpgsign false
cp "$examples"/*.eb .
git add . && git commit --quiet --message "Add two first drafts"
cp "$examples"/failed-build.log "$examples"/rerun.json .

say() {
  printf '\n'
  printf '# %s\n' "$@"
}
run() {
  printf '$ ecgen %s\n' "$*"
  # With an empty robot path the output is the same whether or not EasyBuild is installed.
  ecgen "$@" --robot-paths ''
}

say "1. ecgen knows the fixes that upstream has made, and gives a first draft those that it lacks."
run update PyTorch-2.0.0-foss-2022b.eb
git checkout --quiet develop

say "2. A test of PyTorch 2.6.0 has really failed. The knowledge is now off, as if the failure were new."
run triage failed-build.log --easyconfig PyTorch-2.6.0-foss-2024a.eb --no-builtin-knowledge

say "3. 'ecgen rerun --newer' looks for a cure in PyTorch 2.7.1, and proves it. That needs a real torch," \
  "   so the demo does not run it. It shows the result that tools/record-demo has saved from a real run."
run triage rerun.json --no-builtin-knowledge

say "4. The cure becomes a patch, and is committed on a branch with its proof."
run update PyTorch-2.6.0-foss-2024a.eb --log rerun.json --accept all --no-builtin-knowledge
printf '\n$ cat PyTorch-2.6.0_backport-bisect.patch\n'
cat PyTorch-2.6.0_backport-bisect.patch

printf '\nThe two branches are in %s\n' "$PWD"
