<rpc-reply xmlns:junos="http://xml.juniper.net/junos/21.4R0/junos">
    <interface-information xmlns="http://xml.juniper.net/junos/21.4R0/junos-interface" junos:style="normal">
        <physical-interface>
            <name>et-0/0/1</name>
            <optics-diagnostics>
                <module-temperature junos:celsius="47.2">47 degrees C / 117 degrees F
                </module-temperature>
                <module-voltage>3.2700</module-voltage>
                <laser-rx-power-high-alarm-threshold-dbm>5.00</laser-rx-power-high-alarm-threshold-dbm>
                <laser-rx-power-low-alarm-threshold>0.0501</laser-rx-power-low-alarm-threshold>
                <laser-rx-power-low-alarm-threshold-dbm>-13.00</laser-rx-power-low-alarm-threshold-dbm>
                <laser-rx-power-high-warn-threshold-dbm>4.00</laser-rx-power-high-warn-threshold-dbm>
                <laser-rx-power-low-warn-threshold-dbm>-11.00</laser-rx-power-low-warn-threshold-dbm>
                <optics-diagnostics-lane-values>
                    <lane-index>0</lane-index>
                    <laser-bias-current>50.000</laser-bias-current>
                    <laser-output-power>1.288</laser-output-power>
                    <laser-output-power-dbm>1.10</laser-output-power-dbm>
                    <laser-rx-optical-power-dbm>0.50</laser-rx-optical-power-dbm>
                    <laser-rx-power-low-warn>off</laser-rx-power-low-warn>
                </optics-diagnostics-lane-values>
                <optics-diagnostics-lane-values>
                    <lane-index>1</lane-index>
                    <laser-bias-current>51.000</laser-bias-current>
                    <laser-output-power>1.318</laser-output-power>
                    <laser-rx-optical-power-dbm>0.25</laser-rx-optical-power-dbm>
                </optics-diagnostics-lane-values>
            </optics-diagnostics>
        </physical-interface>
    </interface-information>
</rpc-reply>
