/* How the token's ends learn their limit, and hold a lossy link, as testbed/detect/patience.py
 * explains it. Nothing here reads a clock.
 */

enum { MARGIN = 4, FIRST_TRIPS = 4, TRIPS = 256, SHORTEST_HOLD = 64, MOST_STRIKES = 12 };
enum { ROUND_COSTS = 7, FRAME_PAYS = 8 };
enum { WARY_AT = 3, MOST_REGRETS = 12, REMEMBERED_ROUNDS = 16384 };

struct patience {
	u32 least, most, usual, wanted, trips_left, strikes, owed, was_late, regrets, rounds_left;
};

INLINE u32 min(u32 a, u32 b)
{
	return a < b ? a : b;
}

INLINE u32 max(u32 a, u32 b)
{
	return a > b ? a : b;
}

INLINE u32 within_bounds(u32 limit, const struct patience *patience)
{
	return min(max(limit, patience->least), patience->most);
}

INLINE u32 hold(const struct patience *patience)
{
	return patience->strikes >= 2 ? SHORTEST_HOLD << (patience->strikes - 2) : 0;
}

INLINE u32 strikes(const struct end *end, const struct patience *patience)
{
	if (end->limit == patience->least)
		return 0;
	int hopeless = end->number <= FIRST_TRIPS || patience->regrets == MOST_REGRETS;

	return min(patience->strikes + 1, hopeless ? MOST_STRIKES : 2);
}

INLINE void learn(struct end *end, struct patience *patience, u32 trip)
{
	u32 late = trip - min(trip, patience->usual);
	u32 needed = patience->regrets >= WARY_AT ? patience->most : patience->least + MARGIN * late;
	u32 wanted = within_bounds(max(patience->wanted, needed), patience);

	if (late) {
		patience->was_late = 1;
		patience->rounds_left = REMEMBERED_ROUNDS;
	}
	if (wanted >= end->limit || patience->trips_left <= 1) {
		end->limit = wanted;
		patience->wanted = 0;
		patience->trips_left = TRIPS;
	} else {
		patience->wanted = wanted;
		patience->trips_left--;
	}
}

INLINE enum kind on_patient_round(struct end *end, struct patience *patience)
{
	const struct end before = *end;
	enum kind kind = on_round(end);

	if (is_up(&before) && patience->rounds_left && !--patience->rounds_left)
		patience->was_late = patience->regrets = 0;
	if (is_up(&before) && !is_up(end)) {
		patience->regrets = min(patience->regrets + patience->was_late, MOST_REGRETS);
		patience->was_late = 0;
		patience->strikes = strikes(&before, patience);
		patience->owed = hold(patience);
		patience->wanted = 0;
		patience->trips_left = FIRST_TRIPS;
		end->limit = patience->most;
	} else if (patience->owed) {
		patience->owed = min(patience->owed + ROUND_COSTS, hold(patience));
	}
	return kind;
}

INLINE enum kind on_patient_frame(struct end *end, struct patience *patience, const struct token *frame)
{
	if (patience->owed) {
		patience->owed -= min(patience->owed, FRAME_PAYS);
		if (!patience->owed)
			give_up(end);
		return NOTHING;
	}
	const struct end before = *end;
	enum kind kind = on_frame(end, frame);

	if (is_up(end) && (end->phase != before.phase || end->number != before.number)) {
		if (end->phase == FOLLOWING)
			end->limit = within_bounds(frame->limit, patience);
		else if (is_up(&before))
			learn(end, patience, before.quiet);
		if (end->limit == patience->least)
			patience->strikes = 0;
	}
	return kind;
}

INLINE int may_hurry(const struct end *end, const struct patience *patience)
{
	return end->limit == patience->least || (end->phase == LEADING && end->quiet == 1);
}
