/* The parts of the kernel's BPF interface that the programs use, so that they need no other header. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define PROGRAM(name) __attribute__((section("program/" name), used))
#define INLINE static inline __attribute__((always_inline))
/* The loader replaces the address of each map with a descriptor, by its name. */
#define MAP(name) __attribute__((section("maps"), used)) u32 name

/* Between host and network byte order, either way. */
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define wire16(x) __builtin_bswap16(x)
#define wire32(x) __builtin_bswap32(x)
#else
#define wire16(x) (x)
#define wire32(x) (x)
#endif

struct __sk_buff {
	u32 len, pkt_type, mark, queue_mapping, protocol, vlan_present, vlan_tci, vlan_proto;
	u32 priority, ingress_ifindex, ifindex, tc_index;
};

struct xdp_md {
	u32 data, data_end, data_meta, ingress_ifindex;
};

enum { PASS = -1, CONSUMED = 4 }; /* TC_ACT_UNSPEC and TC_ACT_STOLEN */
enum { TO_INGRESS = 1 };

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static u64 (*const ktime_get_ns)(void) = (void *)5;
static long (*const store_bytes)(struct __sk_buff *, u32 at, const void *, u32 len, u64) = (void *)9;
static long (*const l3_csum_replace)(struct __sk_buff *, u32 at, u64, u64, u64 size) = (void *)10;
static long (*const clone_redirect)(struct __sk_buff *, u32 ifindex, u64 flags) = (void *)13;
static long (*const redirect)(u32 ifindex, u64 flags) = (void *)23;
static long (*const load_bytes)(struct __sk_buff *, u32 at, void *, u32 len) = (void *)26;
static long (*const ringbuf_output)(void *ring, void *data, u64 size, u64 flags) = (void *)130;
static long (*const redirect_peer)(u32 ifindex, u64 flags) = (void *)155;
