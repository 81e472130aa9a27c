#!/bin/sh
# Written by flapsim tune. It is a health check for Storm's storm.health.check.dir.
#
# It pings a few hosts, and fails if every one that answers loses too many packets. Storm then kills
# this node's workers and stops its supervisor. Whenever it cannot measure, it passes.

# With "log" it only reports what it would do. Run it so for some days, and then write "enforce".
mode=log

# Three or more hosts in different racks, the Nimbus host among them. IP addresses are best, since a
# lossy node may fail to look a name up. This host is left out if it is listed by name. A target
# that limits the rate of pings looks lossy to every node.
set --{{ targets }}

# A target is lossy if it leaves this many percent of the pings unanswered.
threshold={{ threshold }}
probes={{ probes }}

# Storm takes a script that runs for 5 s as failed, so a ping that hangs is ended after 3 s. A sound
# one takes about 2 s, since the kernel's timers stretch the interval.
send_pings() {
    LC_ALL=C ping -q -n -c "$probes" -i 0.01 -W 1 -- "$1" 2>/dev/null &
    pinger=$!
    (sleep 3 && kill "$pinger") >/dev/null 2>&1 &
    wait "$pinger" 2>/dev/null
    kill "$!" 2>/dev/null
}

# Prints "SENT ANSWERED TARGET", or nothing if ping could not say.
measure() {
    send_pings "$1" | while read -r sent _ word answered _; do
        [ "$word" = transmitted, ] && printf '%s %s %s\n' "$sent" "$answered" "$1"
    done
}

say() {
    printf '%s\n' "$1"
    logger -t flapsim-health-check -- "$1" 2>/dev/null
}

# Exits with 3 if this node is lossy. A target that never answers is down or blocks ICMP, and is left out.
judge() {
    lossy=0 clean=0 seen=
    while read -r sent answered target; do
        seen="$seen $target $answered/$sent"
        if [ "$sent" -eq "$probes" ] && [ "$answered" -gt 0 ]; then
            if [ $(((sent - answered) * 100)) -ge $((threshold * sent)) ]; then
                lossy=$((lossy + 1))
            else
                clean=$((clean + 1))
            fi
        fi
    done
    if [ $((lossy + clean)) -lt 2 ]; then
        say "cannot measure: fewer than two targets answered;$seen"
    elif [ "$clean" -eq 0 ]; then
        say "lossy (mode $mode); answered:$seen"
        exit 3
    fi
    exit 0
}

self=
{ read -r self </proc/sys/kernel/hostname; } 2>/dev/null
{
    for target; do
        case $target. in
        "$self".*) ;;
        "${self%%.*}".) ;;
        *) measure "$target" & ;;
        esac
    done
    wait
} | judge
if [ $? -eq 3 ] && [ "$mode" = enforce ]; then
    exit 1
fi
exit 0
