export interface Seat<T> {
  readonly member: T;
  before: Seat<T> | undefined;
  after: Seat<T> | undefined;
}

/**
 * A set, in order of arrival, for members that come and go by the million. A Set will not do: each table that it
 * outgrows points to the next, so one old table keeps every member since then alive until a full collection.
 */
export class Roster<T extends { seat: Seat<T> | undefined }> {
  size = 0;
  #last: Seat<T> | undefined;

  has(member: T): boolean {
    return member.seat !== undefined;
  }

  add(member: T): void {
    const seat = (member.seat = { member, before: this.#last, after: undefined });
    if (this.#last) this.#last.after = seat;
    this.#last = seat;
    this.size++;
  }

  delete(member: T): boolean {
    const { seat } = member;
    if (!seat) return false;
    if (seat.before) seat.before.after = seat.after;
    if (seat.after) seat.after.before = seat.before;
    else this.#last = seat.before;
    member.seat = seat.before = seat.after = undefined;
    this.size--;
    return true;
  }

  /** Over the members as they are now, so they may leave meanwhile. */
  [Symbol.iterator](): Iterator<T> {
    const members: T[] = [];
    for (let seat = this.#last; seat; seat = seat.before) members.push(seat.member);
    return members.reverse().values();
  }
}
