# What a machine says of itself, with no privilege. Each line begins with what it holds.
set -e
echo "name $(uname -n)"
echo "uid $(id -u)"
echo "users $(id -un 2>/dev/null) ${SUDO_USER-}"
ssh=${SSH_CONNECTION-} pid=$PPID
while [ -z "$ssh" ] && [ -n "${SUDO_USER-}" ] && [ "${pid:-0}" -gt 1 ]; do # sudo drops it, but an ancestor has it
    ssh=$(tr '\0' '\n' 2>/dev/null <"/proc/$pid/environ" | sed -n 's/^SSH_CONNECTION=//p')
    pid=$(sed -n 's/^PPid:[[:space:]]*//p' "/proc/$pid/status" 2>/dev/null || :)
done
echo "ssh $ssh"
echo "sudo $(command -v sudo)"
addresses=$(ip -o address)
echo "$addresses" | sed -n 's/.* inet6\{0,1\} \([^ /]*\).*/addresses \1/p'
{ ip route show default; ip -6 route show default || :; } 2>/dev/null | sed -n 's/.*via \(inet6 \)\{0,1\}\([^ ]*\).*/gateways \2/p'
cat /etc/resolv.conf /run/systemd/resolve/resolv.conf 2>/dev/null | sed -n 's/^nameserver[[:space:]]/resolvers /p'
