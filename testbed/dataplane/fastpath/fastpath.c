/* The first thing that a frame meets in a cable's middle. express/__init__.py says what for. */

#include "bpf.h"

enum { ETHERTYPE = 0x88b5 };

struct way {
	u32 exit; /* the middle end by which control frames leave at once, or 0 */
	u32 dropping;
};

MAP(ways); /* by the low half of a middle end's ifindex */

PROGRAM("express") int express(struct __sk_buff *skb)
{
	u32 key = skb->ifindex & 0xffff;
	struct way *way = map_lookup(&ways, &key);

	if (!way)
		return PASS;
	if (way->dropping)
		return CONSUMED;
	return way->exit && skb->protocol == wire16(ETHERTYPE) ? redirect_peer(way->exit, 0) : PASS;
}

/* All that there is in the middle of a light cable, whose ends have neighbouring indexes. */
PROGRAM("splice") int splice(struct xdp_md *frame)
{
	return redirect(frame->ingress_ifindex ^ 1, 0);
}
