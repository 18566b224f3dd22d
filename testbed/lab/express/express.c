/* Hands a control frame straight to the far port of a cable that nothing is wrong with. */

#include "bpf.h"

MAP(exits); /* by the low half of a middle end's ifindex: the other middle end, or 0 */

PROGRAM("express") int express(struct __sk_buff *skb)
{
	u32 key = skb->ifindex & 0xffff, *exit = map_lookup(&exits, &key);

	return exit && *exit ? redirect_peer(*exit, 0) : PASS;
}
