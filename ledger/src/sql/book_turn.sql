WITH booked AS (
    INSERT INTO waybill.sys_rate AS r VALUES ($1, clock_timestamp() + $2 * interval '1 second')
    ON CONFLICT (kind) DO UPDATE SET next_at = greatest(r.next_at, clock_timestamp()) + $2 * interval '1 second'
    WHERE r.next_at <= clock_timestamp() + $3 * interval '1 second'
    RETURNING next_at - $2 * interval '1 second' AS begins
)
SELECT coalesce(extract(epoch FROM coalesce((SELECT begins FROM booked), (SELECT next_at FROM waybill.sys_rate WHERE kind = $1))
                                   - clock_timestamp()), 0)::float8,
       EXISTS (SELECT FROM booked)
