# What the recipe checks share: a scratch repository with one card, whose executor waits before its
# third task with a file uncommitted and a detached child. Sourced from the checkout's root.

if [ -z "${TRIBE_BIN-}" ]; then
    cargo build --quiet --locked
    TRIBE_BIN=target/debug/tribe
fi
checkout=$PWD
SANDBOX=$(mktemp -d)
mkdir "$SANDBOX/bin" "$SANDBOX/repo"
cp "$TRIBE_BIN" "$SANDBOX/bin/tribe"
cp fixtures/executors/commit-tasks "$SANDBOX/bin"
unset "${!TRIBE_@}" "${!GIT_@}"
export SANDBOX HOME=$SANDBOX PATH=$SANDBOX/bin:/usr/sbin:/usr/bin:/sbin:/bin

cat >"$SANDBOX/bin/executor" <<'SCRIPT'
#!/bin/sh
if [ -e "$SANDBOX/hold-3" ]; then
    echo "half done" >draft.txt
    setsid flock "$SANDBOX/child" sh -c ': >"$SANDBOX/detached"; exec sleep 120' &
else
    git add draft.txt
fi
exec commit-tasks
SCRIPT
chmod +x "$SANDBOX/bin/executor"
touch "$SANDBOX/hold-3"
printf '## Task %d\n' 1 2 3 4 5 >"$SANDBOX/plan.md"

cd "$SANDBOX/repo"
git config --global user.name Check
git config --global user.email check@example.invalid
git init --quiet --initial-branch main
git commit --quiet --allow-empty --message Start
tribe add ../plan.md --id A1 >/dev/null

fail() {
    echo "FAILED: $*" >&2
    tribe status >&2
    tribe events >&2
    tail -n 20 "$SANDBOX"/*.log >&2
    exit 1
}

expect() { [ "$2" = "$3" ] || fail "$1: expected '$2', found '$3'"; }

await() {
    local deadline=$((SECONDS + 90))
    until "$@"; do
        ((SECONDS < deadline)) || fail "timed out waiting for: $*"
        sleep 0.05
    done
}

status() { tribe status --json | python3 -c "import json, sys; print(json.load(sys.stdin)$1)"; }

await_the_third_task() {
    await test -e "$SANDBOX/held-3" -a -e "$SANDBOX/detached"
    rm "$SANDBOX/held-3" "$SANDBOX/detached"
}

expect_a_pause_for() {
    expect "the reason for the pause" "$1" "$(status '["terminal"]["reason"]')"
    expect "tasks done" 2 "$(status '["cards"][0]["tasksDone"]')"
    expect "crashes counted" 0 "$(status '["counters"]["crashRelaunches"]')"
    local saved
    saved=$(status '["pause"]["worktrees"][-1]["savedAs"]')
    expect "the saved work" "half done" "$(git show "$saved:draft.txt")"
    flock --nonblock "$SANDBOX/child" true || fail "the detached child is still running"
    tribe verify-empty >/dev/null || fail "verify-empty"
}

expect_each_task_once() {
    expect "the end" "done" "$(status '["condition"]')"
    expect "the commits" "$(printf 'Task %d\n' 1 2 3 4 5)" "$(git log --reverse --format=%s main..tribe/default/A1)"
    expect "the work from before the pause" "half done" "$(git show tribe/default/A1:draft.txt)"
}
